"""The map of de Colnet and Marquis: translations between model languages, and their proofs."""
