"""The one reader of users' files: tasks, responses to grade, and other harnesses' results."""
