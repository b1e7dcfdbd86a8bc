# What bundles the page. It stands apart because Node needs ICU, and xrun's SQLite must not have it.
name: xrun-web
channels: [conda-forge]
dependencies:
  - nodejs=22
