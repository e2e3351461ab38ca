---
# What customers see, at the address that the demo prints as "public page".
kind: StatusPage
metadata: {name: main}
spec:
  title: Example Shop
  description: How our services are doing, now and over the last 90 days.
  logo: "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 40 40'%3E%3Crect width='40' height='40' rx='10' fill='%234f46e5'/%3E%3Cpath d='M11 15h18l-1.5 15h-15zM16 18v-5a4 4 0 0 1 8 0v5' fill='none' stroke='%23fff' stroke-width='2.2' stroke-linecap='round' stroke-linejoin='round'/%3E%3C/svg%3E"
  links:
    - {name: Support, url: "https://example.com/help"}
  groups:
    - name: Websites
      componentsFrom: {canary: ingresses, label: site}
    - name: Services
      components:
        - {name: Checkout, canary: checkout}
        - {name: API, canary: api}
        - {name: Regional stores, canary: stores, step: health}
  notices:
    - title: Database upgrade
      text: Orders may be slow for a few minutes while we move to a larger database.
      from: NEXT-WEEKT02:00:00Z
      until: NEXT-WEEKT04:00:00Z
