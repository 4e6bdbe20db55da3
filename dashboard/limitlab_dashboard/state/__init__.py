"""What a visitor has chosen, as parameters, and the address that holds their values."""
