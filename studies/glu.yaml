description: Shazeer's Table 1. Do gated feed-forward layers beat ReLU at the same size?
task: language_model
variants:
  GELU: {model.feed_forward: gelu}
  Swish: {model.feed_forward: swish}
  GLU: {model.feed_forward: glu, model.d_ff: {times: 2/3}}
  Bilinear: {model.feed_forward: bilinear, model.d_ff: {times: 2/3}}
  GEGLU: {model.feed_forward: geglu, model.d_ff: {times: 2/3}}
  SwiGLU: {model.feed_forward: swiglu, model.d_ff: {times: 2/3}}
  ReGLU: {model.feed_forward: reglu, model.d_ff: {times: 2/3}}
margin: {bits_per_byte: 0.01}
paper:
  base: {perplexity: 7.367}       # his log-perplexity: 1.997
  GELU: {perplexity: 7.265}       # 1.983
  Swish: {perplexity: 7.345}      # 1.994
  GLU: {perplexity: 7.257}        # 1.982
  Bilinear: {perplexity: 7.099}   # 1.960
  GEGLU: {perplexity: 6.973}      # 1.942
  SwiGLU: {perplexity: 6.987}     # 1.944
  ReGLU: {perplexity: 7.050}      # 1.953
notes:
  - >-
    The paper's figures are e to the power of the log-perplexities in Table 1 of Shazeer 2020, "GLU
    Variants Improve Transformer": T5-base filling in spans, after 65,536 steps. Only directions and
    ranks compare. The baseline has ReLU.
