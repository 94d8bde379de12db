"""Several stations in one PostgreSQL database. Each station goes on judging alone, and forwards what it stored."""
