import { describe, expect, mock, test } from 'claude-code/testing'

/** A test that sends one Bash call through these plugins, named p0, p1, …, to a tool that echoes its command. */
function call(name: string, registers, expected: unknown, commandsRun?: string[]) {
  const plugins = [registers].flat().map((register, at) => ({ name: `p${at}`, register }))
  test(name, { plugins }, async ($, on) => {
    const ran: string[] = []
    on('tool.call', (_, e) => {
      ran.push(e.command)
      return { result: e.command }
    })
    expect(await $.tool.call({ tool: 'Bash', command: 'a', list: [{ n: 1 }, { n: 2 }], flag: true })).toEqual(expected)
    if (commandsRun) expect(ran).toEqual(commandsRun)
  })
}

describe("a mod's hooks fail together", () => {
  call('an answer from an inner hook is lost with the outer', on => {
    on('tool.call', {}, async ($, e, next) => { await next(e); throw new Error('outer') })
    on('tool.call', {}, () => ({ result: 'inner' }))
  }, { result: 'a' }, ['a'])

  call('what had left the mod stands', on => {
    on('tool.call', {}, async ($, e, next) => ({ result: `${(await next(e)).result}!` }))
    on('tool.call', {}, async ($, e, next) => { await next({ ...e, command: 'b' }); throw new Error('inner') })
  }, { result: 'b' }, ['b'])

  call('the outermost handler answers, and its next leaves the mod', on => {
    on('tool.call', {}, ($, e, next) => next({ ...e, command: 'b' }))
      .catch(async ($, e, next) => ({ result: [e.command, next.called, (await next({ ...e, command: 'c' })).result] }))
    on('tool.call', {}, () => { throw new Error('inner') }).catch(() => ({ deny: 'inner' }))
  }, { result: ['a', false, 'c'] }, ['c'])

  call("an inner handler gets its own hook's event, and the outer hook does not resume", on => {
    on('tool.call', {}, async ($, e, next) => ({ result: `${(await next({ ...e, command: 'b' })).result}!` }))
    on('tool.call', {}, () => { throw new Error('inner') }).catch(($, e) => ({ result: e.command }))
  }, { result: 'b' }, [])

  call('a handler runs what is beneath only once', on => {
    on('tool.call', () => { throw new Error('x') }).catch(async ($, e, next) => {
      await next({ ...e, command: 'b' })
      await next({ ...e, command: 'c' })
    })
  }, { result: 'b' }, ['b'])

  call('a shape is checked as it leaves the mod', on => {
    on('tool.call', {}, async ($, e, next) => ({ result: await next(e) }))
    on('tool.call', {}, () => ({}))
  }, { result: {} })
})

describe('shapes', () => {
  call('deny with result is wrong', on => { on('tool.call', () => ({ deny: 'no', result: 1 })) }, { result: 'a' })
  call('a deny is text', on => { on('tool.call', () => ({ deny: 5 })) }, { result: 'a' })
  call('other keys pass', on => { on('tool.call', () => ({ result: 1, more: 2 })) }, { result: 1, more: 2 })

  call('context from beneath must be kept', [
    on => { on('tool.call', async ($, e, next) => { await next(e); return { result: 2 } }) },
    on => { on('tool.call', () => ({ result: 1, context: ['c'] })) },
  ], { result: 1, context: ['c'] })

  call('next rejects a changed pinned field, and no argument', on => {
    on('tool.call', async ($, e, next) => {
      const calls = await Promise.allSettled([next({ ...e, tool: 'Read' }), next({ ...e, tool_use_id: 'x' }), next()])
      return { result: calls.map(each => each.status) }
    })
  }, { result: ['rejected', 'rejected', 'rejected'] }, [])

  call('the event is frozen, and is copied on as JSON with undefined and NaN', [
    on => {
      on('tool.call', ($, e, next) =>
        next({ ...e, data: [Object.isFrozen(e.list[0]), new Date(0), new Map(), undefined, NaN, { f() {} }] }))
    },
    on => { on('tool.call', ($, e) => ({ result: e.data })) },
  ], { result: [true, '1970-01-01T00:00:00.000Z', {}, undefined, NaN, {}] })
})

describe('matchers', () => {
  call('those that match', on => {
    on('tool.call', { list: { n: 2 } }, ($, e, next) => next({ ...e, command: `${e.command}1` }))
    on('tool.call', { flag: /^true$/ }, ($, e, next) => next({ ...e, command: `${e.command}2` }))
    on('tool.*', { tool: ['Read', /^B/], command: 'a12' }, ($, e, next) => next({ ...e, command: `${e.command}3` }))
  }, { result: 'a123' })

  call('those that do not', on => {
    on('tool.call', { tool: '*' }, () => ({ deny: 'glob' }))
    on('tool.call', { tool: [] }, () => ({ deny: 'empty' }))
    on('tool.call', { absent: /.*/ }, () => ({ deny: 'absent' }))
    on('tool.call', { absent: null }, () => ({ deny: 'null' }))
    on('tool.call', { flag: 1 }, () => ({ deny: 'loose' }))
    on('tool.call', { command: {} }, () => ({ deny: 'object' }))
  }, { result: 'a' })
})

describe('next', () => {
  call('traces every link beneath', [
    on => {
      on('tool.call', async ($, e, next) => {
        await next(e)
        return { result: next.trace.map(link => `${link.index} ${link.plugin} ${link.outcome} ${link.received.command}`) }
      })
    },
    on => { on('tool.call', ($, e, next) => next({ ...e, command: 'b' })) },
    on => { on('tool.call', () => { throw new Error('x') }) },
  ], { result: ['1 p1 returned a', '2 p2 skipped b', '3 test returned b'] })

  const impatient = on => {
    on('tool.call', async ($, e, next) => {
      next(e).catch(() => {})
      await $.clock.sleep(10)
      return { deny: 'too slow' }
    })
  }
  test('aborts what is beneath when its hook returns first', { plugins: [{ name: 'p', register: impatient }] }, async ($, on) => {
    const clock = mock.clock(on)
    let signal
    on('tool.call', async (_, e, next) => {
      signal = next.signal
      await clock.sleep(100)
      return { result: 'late' }
    })
    const answer = $.tool.call({ tool: 'Bash', command: 'a' })
    await clock.settle()
    expect(signal.aborted).toBe(false)
    await clock.advance(10)
    expect(await answer).toEqual({ deny: 'too slow' })
    expect(signal.aborted).toBe(true)
  })

  const shortcut = { name: 'top', tier: 'prepend', register: on => { on('tool.call', ($, e, next) => next.to(e, 'append')) } }
  const refuser = { name: 'middle', register: on => { on('tool.call', () => ({ deny: 'middle' })) } }
  const last = { name: 'last', tier: 'append', register: on => { on('tool.call', () => ({ result: 'last' })) } }
  test('skips down to a tier', { plugins: [shortcut, refuser, last] }, async $ => {
    expect(await $.tool.call({ tool: 'Bash', command: 'a' })).toEqual({ result: 'last' })
  })
})

describe('beneath tool.call', () => {
  call('tool.run wraps the tool, once', on => {
    on('tool.run', async ($, e, next) => ({ result: [(await next(e)).result, typeof (await next(e)).deny] }))
  }, { result: ['a', 'string'] }, ['a'])

  call('an ask that nobody answers is an error', on => {
    on('tool.check', () => ({ decision: 'ask' }))
  }, expect.objectContaining({ isError: true }), [])
})

describe('the realm', () => {
  call('has the web globals', on => {
    on('tool.call', () => {
      const stop = new AbortController()
      stop.abort()
      return { result: [stop.signal.reason.name, typeof setTimeout(() => {}), (1234.5).toLocaleString('pt-BR'), typeof Temporal, typeof fetch] }
    })
  }, { result: ['AbortError', 'number', '1.234,5', 'object', 'undefined'] })
})

describe('who hears', () => {
  const lingering = on => {
    on('tool.call', { tool: 'Bash' }, $ => {
      $.clock.sleep(5).then(async () => $.ui.status((await $.tool.call({ tool: 'Other' })).result))
      return { result: 'done' }
    })
    on('tool.call', { tool: 'Other' }, () => ({ result: 'own' }))
  }
  test('work that outlives its hook is not heard by its own mod', { plugins: [{ name: 'p', register: lingering }] }, async ($, on) => {
    const clock = mock.clock(on)
    const lines: string[] = []
    on('tool.call', () => ({ result: 'beneath' }))
    on('ui.status', (_, e) => ({ value: void lines.push(e.text) }))
    await $.tool.call({ tool: 'Bash', command: 'a' })
    await clock.advance(5)
    expect(lines).toEqual(['beneath'])
  })

  const plugins = [
    { name: 'all', register: on => { on('ui.render', { plugin: '*' }, async ($, e, next) => h('Box', {}, h('Text', {}, `all:${e.plugin}`), await next(e))) } },
    { name: 'own', register: on => { on('ui.render', ($, e) => h('Text', {}, 'row')) } },
  ]
  test("a row of the band is heard by its mod, and by one that asks for every mod's", { plugins }, async $ => {
    const props = { hasSurvey: false, isCollapsed: false, isWorking: false, maxRows: 3, bodyColumns: 40, scroll: { offset: 0, bodyRows: 3 }, view: {} }
    const ui = await $.ui.mount({ plugin: 'own', surface: 'terminal', component: 'AbovePrompt', props })
    expect((await ui.findAll({ type: 'Text' })).map(found => found.text).slice(-2)).toEqual(['all:own', 'row'])
  })
})
