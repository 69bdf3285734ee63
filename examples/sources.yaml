# The shipped study `mixtures` on files, with BLiMP. docs/mixtures.md says where the data is from.
task: language_model
data:
  sources:
    wiki: data/wikitext-2
    news: {path: data/news, train: train.en, valid: dev.en, test: test.en}
    captions: {path: data/multi30k, train: train.en, valid: val.en, test: test_2016_flickr.en}
variants:
  without wiki: {data.mix.wiki: 0}
  without news: {data.mix.news: 0}
  without captions: {data.mix.captions: 0}
benchmarks: [wiki, news, captions, blimp: data/blimp/pairs.csv.gz]
