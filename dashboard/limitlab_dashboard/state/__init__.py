"""What a visitor has chosen: the table of fields, and the address that holds their values."""
