- id: pathrule
  name: pathrule
  description: Check what the commit adds against the rules in .pathrule/. Builds Pathrule with cargo.
  entry: pathrule check --staged
  language: rust
  pass_filenames: false
  always_run: true
  stages: [pre-commit]

- id: pathrule-system
  name: pathrule
  description: Check what the commit adds against the rules in .pathrule/. Uses the pathrule executable on PATH.
  entry: pathrule check --staged
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
