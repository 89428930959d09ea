"""The paper's flight and experiments, run again."""
