name: cosine
warmup_steps: 0
final: 0.0 # the last rate, as a fraction of lr
