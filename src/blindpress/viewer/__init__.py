"""The page in which a store is browsed: see docs/viewer.md.

library, finding, search   what the catalogue lists, and the part of it that a page asks for
health                     what is known of each file's soundness; every read goes through it
pictures, facts, offers    one file: drawn, described, made ready to save
handlers, addresses        what any page can ask, the reader's too; and addresses that give no name away
planning                   what `tidy` would free
routes, saving, app        the owner's page over HTTP, and its protections
static/                    the page, as ES modules with no build step
"""
