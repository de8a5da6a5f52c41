name: Flickr8k-CN
credit: >-
  Captions by Li, Lan, Dong and Liu, "Adding Chinese Captions to Images", ICMR 2016.
  Photos collected by Hodosh, Young and Hockenmaier, 2013.
terms: The photos belong to their owners, and are offered for research and education only.
captions:
  flickr8kzhc.caption.txt: ""
translated: flickr8kzhmtest.captions.txt
sources:
  - file: flickr8kzhc.caption.txt
    url: https://raw.githubusercontent.com/li-xirong/flickr8kcn/master/data/flickr8kzhc.caption.txt
    checksum: sha256:298918f03fb332911df3cda128a7a56f1f47c0513531c4f22eeecbea7d780bbb
  - file: flickr8kzhmtest.captions.txt
    url: https://raw.githubusercontent.com/li-xirong/flickr8kcn/master/data/flickr8kzhmtest.captions.txt
    checksum: sha256:705301a736afb507d59f9245c342649493061331567d82db5785a07eb97470c3
  - file: flickr8kzhb.caption.txt
    url: https://raw.githubusercontent.com/li-xirong/flickr8kcn/master/data/flickr8kzhb.caption.txt
    checksum: sha256:15f1be8affa406361c7ad59932a93987ba7ee749ca159ea652745b7c75884ffa
  - file: flickr8ktrain.txt
    url: https://raw.githubusercontent.com/li-xirong/flickr8kcn/master/data/flickr8ktrain.txt
    checksum: sha256:4c01163d47c7b9054bb6352fc6e09c6c9fc37fadb959c58533f3f753b41c1fd4
  - file: flickr8kval.txt
    url: https://raw.githubusercontent.com/li-xirong/flickr8kcn/master/data/flickr8kval.txt
    checksum: sha256:cc46ffbc02da82394994fa0750b5e6084b33c332204b30281e6fb95f1072aaf5
  - file: flickr8ktest.txt
    url: https://raw.githubusercontent.com/li-xirong/flickr8kcn/master/data/flickr8ktest.txt
    checksum: sha256:0c4b7315648cb1f874be5edd6a251525808f30a18b0a75ac1548278162ebc228
  - file: Flickr8k_Dataset.zip
    url: https://github.com/jbrownlee/Datasets/releases/download/Flickr8k/Flickr8k_Dataset.zip
    size: 1115419746
    checksum: md5:f18a1e2920de5bd84dae7cf08ec78978
    unpack: true
