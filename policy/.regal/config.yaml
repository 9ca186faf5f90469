rules:
  idiomatic:
    # A family's folder is rules/NAME, as in the packs that `modgate policy new` makes.
    directory-package-mismatch:
      level: ignore
  imports:
    # Regal reads neither data.json files nor the module that a pack generates.
    unresolved-import:
      except-imports: [data.tables]
    unresolved-reference:
      except-paths: [data.tables.**, data.modes, data.profile, data.profiles, data.modgate.raised, data.controls.**]
  style:
    # A family's judging function names one table for each of its rules.
    external-reference:
      max-allowed: 5
