"""Testing mods: `runner` runs `*.test.ts` files, and `kit.ModKit` is the same kit for pytest."""
