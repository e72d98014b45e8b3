# The environment of `-profile conda`. Nextflow makes a new one when this file changes, so it names the version.
name: poremark-0.2.0
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - procps-ng
  # pip compiles mappy and pyabpoa.
  - gcc
  - zlib
  # The paths start from this file's folder.
  - pip:
      - --constraint ../setup/requirements.txt
      - ..
