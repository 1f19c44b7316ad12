# The defaults for a user's own table, whose entry in params.yaml may state these terms itself.
title: Own table
reader: stages.ingest.table:read
licence: unstated
access: open
redistributable: false
citation: ""
note: ""
