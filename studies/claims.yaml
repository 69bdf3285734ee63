description: A scorecard of the paper's claims. It also runs attention, positions and table3.
include: [attention, positions, table3]
variants:
  no residuals: {model.residual: false}
  no normalization: {model.norm: none}
margin: {bleu: 1.0, chrf: 1.0, perplexity: 2%}
claims:
  - says: At small d_k, additive and dot-product attention do equally well.
    study: attention
    tests:
      - row: attention additive, scaled false, d_k 2
        against: attention dot, scaled false, d_k 2
        metric: perplexity
        expect: equivalent
  - says: At large d_k, additive attention beats the unscaled dot product.
    study: attention
    tests:
      - row: attention additive, scaled false, d_k 64
        against: attention dot, scaled false, d_k 64
        metric: perplexity
        expect: better
  - says: Dividing by √d_k repairs that, because large logits saturate the softmax.
    study: attention
    computed: lightning_modules.paper.claims:dot_products_saturate
    tests:
      - row: attention dot, scaled true, d_k 64
        against: attention dot, scaled false, d_k 64
        metric: perplexity
        expect: better
  - says: The dot product is faster and needs less memory than additive attention.
    study: attention
    computed: lightning_modules.paper.claims:additive_needs_more_memory
    tests:
      - row: attention dot, scaled true, d_k 16
        against: attention additive, scaled false, d_k 16
        metric: tokens_per_second
        expect: better
  - says: Sinusoids extrapolate to unseen lengths better than a learned table.
    study: positions
    tests:
      - row: short, sinusoidal
        against: short, learned
        metric: perplexity
        longer_than: 16
        expect: better
  - says: PE(pos + k) is a linear function of PE(pos).
    computed: lightning_modules.paper.claims:sinusoids_shift_linearly
  - says: Without positions the encoder cannot see word order.
    computed: lightning_modules.paper.claims:order_needs_positions
  - says: Different heads attend to different things.
    computed: lightning_modules.paper.claims:heads_differ
  - says: Residual connections and normalization make training faster.
    tests:
      - {row: no residuals, metric: perplexity, expect: worse}
      - {row: no normalization, metric: perplexity, expect: worse}
  - says: Encoding is parallel, decoding goes token by token, and the mask hides the future.
    computed: lightning_modules.paper.claims:mask_hides_the_future

  # What the paper concludes from Table 3
  - says: A single head is worse than several.
    study: table3
    tests: {row: 1 head, metric: perplexity, expect: worse}
  - says: Quality also drops with too many heads.
    study: table3
    tests: {row: 32 heads, metric: perplexity, expect: worse}
  - says: A smaller d_k hurts.
    study: table3
    tests: {row: d_k × 1/4, metric: perplexity, expect: worse}
  - says: Bigger models are better.
    study: table3
    tests:
      - {row: layers × 1/3, metric: perplexity, expect: worse}
      - {row: d_model × 2, metric: perplexity, expect: better}
      - {row: d_ff × 2, metric: perplexity, expect: better}
  - says: Dropout helps.
    study: table3
    tests: {row: dropout 0, metric: perplexity, expect: worse}
  - says: Label smoothing costs perplexity and gains BLEU.
    study: table3
    tests:
      - {row: smoothing 0, metric: perplexity, expect: better}
      - {row: smoothing 0, metric: bleu, expect: worse}
  - says: Learned positions do as well as sinusoids.
    study: table3
    tests: {row: learned positions, metric: perplexity, expect: equivalent}
