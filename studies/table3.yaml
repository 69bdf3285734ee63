description: "Table 3: the 20 variations of the base model, beside the paper's figures."
base: {model.dropout: 0.1, train.label_smoothing: 0.1}
# Sizes are relative, so each variant is the paper's at the preset `paper`. d_k and d_v follow
# d_model / heads unless a variant sets them, and the peak learning rate follows d_model^-0.5.
variants:
  1 head: {model.heads: 1}
  4 heads: {model.heads: 4}
  16 heads: {model.heads: 16}
  32 heads: {model.heads: 32}
  d_k × 1/4: {model.d_k: {times: 1/4}}
  d_k × 1/2: {model.d_k: {times: 1/2}}
  layers × 1/3: {model.layers: {times: 1/3}}
  layers × 2/3: {model.layers: {times: 2/3}}
  layers × 4/3: {model.layers: {times: 4/3}}
  d_model × 1/2: {model.d_model: {times: 1/2}}
  d_model × 2: {model.d_model: {times: 2}}
  d_ff × 1/2: {model.d_ff: {times: 1/2}}
  d_ff × 2: {model.d_ff: {times: 2}}
  dropout 0: {model.dropout: 0.0}
  dropout 0.2: {model.dropout: 0.2}
  smoothing 0: {train.label_smoothing: 0.0}
  smoothing 0.2: {train.label_smoothing: 0.2}
  learned positions: {model.positions: learned}
  big:
    model: {d_model: {times: 2}, d_ff: {times: 2}, heads: 16, dropout: 0.3}
    train: {steps: {times: 3}}
groups:
  A: [1 head, 4 heads, 16 heads, 32 heads]
  B: [d_k × 1/4, d_k × 1/2]
  C: [layers × 1/3, layers × 2/3, layers × 4/3, d_model × 1/2, d_model × 2, d_ff × 1/2, d_ff × 2]
  D: [dropout 0, dropout 0.2, smoothing 0, smoothing 0.2]
  E: [learned positions]
  big: [big]
margin: {bleu: 1.0, chrf: 1.0, perplexity: 2%}
paper:
  base: {perplexity: 4.92, bleu: 25.8}
  1 head: {perplexity: 5.29, bleu: 24.9}
  4 heads: {perplexity: 5.00, bleu: 25.5}
  16 heads: {perplexity: 4.91, bleu: 25.8}
  32 heads: {perplexity: 5.01, bleu: 25.4}
  d_k × 1/4: {perplexity: 5.16, bleu: 25.1}
  d_k × 1/2: {perplexity: 5.01, bleu: 25.4}
  layers × 1/3: {perplexity: 6.11, bleu: 23.7}
  layers × 2/3: {perplexity: 5.19, bleu: 25.3}
  layers × 4/3: {perplexity: 4.88, bleu: 25.5}
  d_model × 1/2: {perplexity: 5.75, bleu: 24.5}
  d_model × 2: {perplexity: 4.66, bleu: 26.0}
  d_ff × 1/2: {perplexity: 5.12, bleu: 25.4}
  d_ff × 2: {perplexity: 4.75, bleu: 26.2}
  dropout 0: {perplexity: 5.77, bleu: 24.6}
  dropout 0.2: {perplexity: 4.95, bleu: 25.5}
  smoothing 0: {perplexity: 4.67, bleu: 25.3}
  smoothing 0.2: {perplexity: 5.47, bleu: 25.7}
  learned positions: {perplexity: 4.92, bleu: 25.7}
  big: {perplexity: 4.33, bleu: 26.4}
notes:
  - >-
    The paper's figures are from one run each, English to German on newstest2013. Its base has 6
    post-norm layers of width 512 and takes 100,000 steps of 25,000 tokens on WMT14; it scores
    tokenized text with compounds split, where we give sacreBLEU detokenized text.
