name: Flickr30k-CN
credit: >-
  Captions by Lan, Li and Dong, "Fluency-Guided Cross-Lingual Image Captioning", ACM Multimedia 2017.
  The training and validation text is machine-translated; people translated the test text.
  Photos from Flickr30k.
terms: The photos belong to their owners, and are offered on request for research and education only.
captions:
  seg.flickr30kzhbbosontrain.caption.txt: train
  seg.flickr30kzhbbosonval.caption.txt: val
  seg.flickr30kzhmbosontest.caption.txt: test
translated: seg.flickr30kzhmbosontest.caption.txt
sources:
  - file: flickr30k-cn.tar.gz # As linked from https://github.com/li-xirong/cross-lingual-cap
    url: http://lixirong.net/data/mm2017/flickr30k-cn.tar.gz
    unpack: true
  - file: flickr30k-images
    by_hand: >-
      request the photos with the form at https://shannon.cs.illinois.edu/DenotationGraph/,
      and unpack them as this folder
