"""What the black-box tests share. docs/testing.md is the guide."""
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
