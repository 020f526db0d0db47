"""What runs inside an observed Python. It needs only the standard library, of 3.8 or later."""
