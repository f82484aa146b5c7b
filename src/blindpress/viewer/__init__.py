"""The owner's local page: see docs/viewer.md.

library, finding        what the catalogue lists, and the part of it that a page asks for
health                  what is known of each file's soundness; every read goes through it
pictures, facts, saving one file: drawn, described, handed over
planning                what `compress` would free
routes, app, addresses  HTTP, its protections, and addresses that give no name away
static/                 the page, as ES modules with no build step
"""
