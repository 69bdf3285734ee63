# Does bfloat16 train as well as float32? The shape is the benchmarks' medium one.
scale: quick
base:
  tokenizer.vocab_size: 8000
  model: {layers: 4, d_model: 128, heads: 4, dropout: 0.1}
  train: {steps: 400, batch_tokens: 2048, warmup: 200, precision: float32}
  decode.beam: 1
variants:
  bf16: {train.precision: bf16}
seeds: 5
margin: {perplexity: 0.5}
