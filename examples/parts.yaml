# Three plug-ins against the paper's parts.
scale: demo
variants:
  rotary: {model.positions: ./rotary.py:Rotary}
  ALiBi: {model.positions: ./alibi.py:Alibi}
  cosine: {model.attention: ./cosine.py:Cosine}
