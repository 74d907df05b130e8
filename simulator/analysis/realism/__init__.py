"""How much the simulated users write like the real ones in a reference, by counting. No model is used."""
