"""What any stage needs: errors, atomic outputs, disk stores, threads, progress and seeding."""
