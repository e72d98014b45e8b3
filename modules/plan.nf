include { helpText } from './functions/help'
include { contentsOf; filesOf; literal; matching; pathProblem; stampOf } from './functions/inputs'
include { claimOutdir; outdirProblem } from './functions/outdir'
include { flags } from './functions/shell'

process CHECK {
    input:
    stdin
    path samples, stageAs: 'staged/samples/*'
    path basecallers, stageAs: 'staged/basecallers/*'
    path calls, stageAs: 'staged/calls/*'
    path tools, stageAs: 'staged/tools*/*'

    output:
    path 'plan.json'

    script:
    """
    poremark-check ${flags(input: samples, basecallers: basecallers, calls: calls, tools: tools)} -o plan.json
    """

    // A stub run checks for real. Nextflow 24.10.0 fails on a process without a stub.
    stub:
    """
    poremark-check ${flags(input: samples, basecallers: basecallers, calls: calls, tools: tools)} -o plan.json
    """
}

def approve(plan) {
    def outdir = literal(plan.settings.outdir)
    def inputs = (plan.paths*.path + plan.basecallers*.model_path).findAll().collect { path -> literal(path) }
    // These are staged if there is such a file, and else are names.
    def models = (plan.basecallers*.model_path + [plan.settings.medaka_model]).findAll { path -> path && !(path in plan.paths*.path) && literal(path).exists() }
    def expected = plan.paths + models.collect { path -> [path: path, kind: 'any', where: 'model'] }
    def problems = plan.problems + expected.findResults { path -> pathProblem(path) } + [outdirProblem(outdir, inputs)].findAll()
    if (problems) {
        log.error(problems.size() == 1 ? problems[0] : "${problems.size()} problems:\n  ${problems.join('\n  ')}")
        error('Nothing was run.')
    }
    [reads: plan.calls, model_path: plan.basecallers, table: plan.sources].each { key, jobs -> jobs.each { job -> job.put('contents', contentsOf(job[key])) } }
    // With a changed input it is another run: a task that now fails would otherwise leave its old result standing.
    def stamp = stampOf(expected*.subMap('path', 'kind', 'subfolder').toSet().collectMany { path -> filesOf(path) })
    claimOutdir(outdir, "${workflow.sessionId} ${plan.toString().md5()} ${stamp}".toString())
    return plan
}

// Emits the checked plan, from which every other stage takes its jobs and settings.
workflow PLAN {
    main:
    if (params.help.toString() == 'true') {
        println(helpText(file("${moduleDir}/../nextflow_schema.json")))
        System.exit(0)
    }
    named = ['input', 'basecallers', 'calls', 'tool_table'].findAll { name -> params[name] && params[name].toString() != 'true' }
    problems = named.collectEntries { name -> [name, pathProblem(path: params[name], kind: 'file', where: "--${name}")] }
    sheets = named.findAll { name -> !problems[name] }.collectEntries { name -> [name, literal(params[name])] }
    launch = [
        folder: launchDir.toUriString(),
        addresses: sheets.collectEntries { name, path -> [name, path.toUriString()] },
        reads: params.reads ? matching(params.reads) : [],
        problems: problems.values().findAll(),
    ]
    given = params.collectEntries { name, value -> [name, value?.toString()] }.sort()
    tools = [file("${moduleDir}/../conf/basecallers.toml"), sheets.tool_table].findAll()
    CHECK(groovy.json.JsonOutput.toJson(params: given, launch: launch), sheets.input ?: [], sheets.basecallers ?: [], sheets.calls ?: [], tools)

    emit:
    CHECK.out.map { json -> approve(new groovy.json.JsonSlurperClassic().parseText(json.text)) }
}
