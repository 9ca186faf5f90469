"""Sending the outbox's messages to webhooks, chat and mail, and OpenTelemetry collectors."""
