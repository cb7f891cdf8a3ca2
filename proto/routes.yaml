# The JSON route of each call in lanyard.v1.
type: google.api.Service
config_version: 3
http:
  rules:
    - { selector: lanyard.v1.TicketService.IssueTicket, post: /v1/tickets, body: "*" }
