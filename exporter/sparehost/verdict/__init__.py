"""Step 5: judges every host by the stored reservations, and explains the result."""
