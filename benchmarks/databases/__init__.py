"""What the SQL benchmarks share: engines, timing and orbital's export."""
