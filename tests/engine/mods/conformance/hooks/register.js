// The tests bring their own plugins.
export function register(on) {
  on('ui.tip', ($, e, next) => next(e))
}
