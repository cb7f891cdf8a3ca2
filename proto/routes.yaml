# The JSON route of each call in lanyard.v1. Users' text travels in bodies and queries, never in a path.
type: google.api.Service
config_version: 3
http:
  rules:
    - { selector: lanyard.v1.TicketService.IssueTicket, post: /v1/tickets, body: "*" }
    - { selector: lanyard.v1.TicketService.RevokeTickets, post: "/v1/tickets:revoke", body: "*" }

    - { selector: lanyard.v1.AdminService.ListNetworks, get: /v1/networks }
    - { selector: lanyard.v1.AdminService.ListMembers, get: /v1/members }
    - { selector: lanyard.v1.AdminService.WatchMembers, get: "/v1/members:watch" }
    - { selector: lanyard.v1.AdminService.DisconnectMember, post: "/v1/members/{id}:disconnect" }
    - { selector: lanyard.v1.AdminService.ListRelays, get: /v1/relays }
    - { selector: lanyard.v1.AdminService.ListEvents, get: /v1/events }
    - { selector: lanyard.v1.AdminService.CaptureNetwork, post: "/v1/networks:capture", body: "*" }

    - { selector: lanyard.v1.KeyService.CreateApiKey, post: /v1/apiKeys, body: "*" }
    - { selector: lanyard.v1.KeyService.ListApiKeys, get: /v1/apiKeys }
    - { selector: lanyard.v1.KeyService.DeleteApiKey, delete: "/v1/apiKeys/{id}" }
    - { selector: lanyard.v1.KeyService.ListSigningKeys, get: /v1/signingKeys }
    - { selector: lanyard.v1.KeyService.RotateSigningKey, post: "/v1/signingKeys:rotate" }
    - { selector: lanyard.v1.KeyService.DeleteSigningKey, delete: "/v1/signingKeys/{id}" }
    - { selector: lanyard.v1.KeyService.BackUpSigningKeys, post: "/v1/signingKeys:backUp" }
    - { selector: lanyard.v1.KeyService.RestoreSigningKeys, post: "/v1/signingKeys:restore", body: "*" }
