"""What the readers of Word, PowerPoint, Excel and OpenDocument files share."""
