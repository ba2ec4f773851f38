"""What the commands do: run a job, judge a night, generate replies, examine a machine."""
