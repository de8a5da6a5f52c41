name: COCO-CN
credit: >-
  Sentences and tags by Li, Xu, Wang, Lan, Jia, Yang and Xu, "COCO-CN for Cross-Lingual Image
  Tagging, Captioning and Retrieval", IEEE Transactions on Multimedia, 2019. Photos from MS-COCO 2014.
terms: The text is under the MIT licence. The photos belong to their owners, under Flickr's terms.
captions:
  imageid.human-written-caption.txt: ""
translated: imageid.manually-translated-caption.txt
sources:
  - file: coco-cn-version1805v1.1.tar.gz
    url: https://huggingface.co/datasets/AIMClab-RUC/COCO-CN/resolve/main/coco-cn-version1805v1.1.tar.gz
    size: 15443026
    checksum: sha256:6c126cd8455363a404806e452ec75066a8fc96d73922d9357d993fcdd1d40b8a
    unpack: true
  - file: train2014.zip
    url: http://images.cocodataset.org/zips/train2014.zip
    unpack: true
  - file: val2014.zip
    url: http://images.cocodataset.org/zips/val2014.zip
    unpack: true
