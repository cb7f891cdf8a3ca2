# What the OpenAPI file says beyond the contracts themselves.
openapiOptions:
  file:
    - file: lanyard/v1/admin.proto
      option:
        info: { title: Lanyard, version: "1" }
        securityDefinitions:
          security:
            key:
              type: TYPE_API_KEY
              in: IN_HEADER
              name: Authorization
              description: "`Bearer KEY`"
        security:
          - securityRequirement: { key: {} }
