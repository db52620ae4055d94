# PyTorch comes from conda-forge, which has a build for the CPU alone.
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pytorch-cpu=2.10
  - torchaudio=2.10
  - torchvision=0.26
