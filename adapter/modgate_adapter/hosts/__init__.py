"""One module for each agent, with its payloads, replies, tools and settings. No other folder names an agent."""
