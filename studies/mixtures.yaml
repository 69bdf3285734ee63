description: What is each source of text worth? Leaves out each in turn, at one token budget.
task: language_model
data:
  sources:
    wiki: {hub: Salesforce/wikitext, config: wikitext-2-v1}
    news: {hub: fancyzhx/ag_news}
    captions: {hub: bentrevett/multi30k, column: en}
scales:
  demo:                      # three generated texts stand in for them
    data.sources: {wiki: {demo: english}, news: {demo: invented}, captions: {demo: sums}}
variants:
  without wiki: {data.mix.wiki: 0}
  without news: {data.mix.news: 0}
  without captions: {data.mix.captions: 0}
benchmarks: [wiki, news, captions]
