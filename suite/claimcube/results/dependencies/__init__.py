"""What a result rests on: each kind of dependency, and how events become dependencies."""
