"""Model calls: what they hold, where their replies are kept, and the driver that makes them."""
