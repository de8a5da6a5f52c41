# The ensemble of docs/results.md.
extends: cnic-ensemble
encoder: inception
