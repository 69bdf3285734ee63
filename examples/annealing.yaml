# One long run for each seed, then a short decay on each candidate mix.
task: language_model
data:
  sources:
    wiki: data/wikitext-2
    news: {path: data/news, train: train.en, valid: dev.en, test: test.en}
    captions: {path: data/multi30k, train: train.en, valid: val.en, test: test_2016_flickr.en}
parent: {train.steps: 800, train.warmup: 80, train.schedule: constant}
base:
  data.mix: {wiki: 8, news: 1, captions: 1}
  train: {steps: 150, warmup: 0, schedule: linear, lr: 0.01}
variants:
  equal: {data.mix: {wiki: 1, news: 1, captions: 1}}
  only news: {data.mix: {news: 1}}
benchmarks: [wiki, news, captions, blimp: data/blimp/pairs.csv.gz]
