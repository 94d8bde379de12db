"""What differs between operating systems and their service managers."""
