name: AI Challenger 2017, Chinese image captioning
credit: Photos and captions by the organisers of AI Challenger 2017 (arXiv 1711.06475).
terms: Given to those who accepted the organisers' agreement, which governs its use.
captions:
  caption_train_annotations_20170902.json: train
  caption_validation_annotations_20170910.json: val
sources:
  - file: ai_challenger_caption_train_20170902
    by_hand: &request >-
      ask the organisers (https://github.com/AIChallenger/AI_Challenger_2017) for the archive of
      this name, and unpack it as this folder, with its annotations and its photos
  - file: ai_challenger_caption_validation_20170910
    by_hand: *request
