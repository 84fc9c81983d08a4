"""ID3, C4.5 and CART: from a plain table to a Forest."""
