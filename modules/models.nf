include { carryOn } from './functions/failures'
include { literal; summaryOf } from './functions/inputs'
include { flags } from './functions/shell'

process FETCH_MODEL {
    tag "${name}"
    errorStrategy { carryOn(task, [name: users], 'downloading the model') }
    storeDir { cache }

    input:
    tuple val(name), val(users), val(cache), val(site)

    output:
    tuple val(name), path("${name}")

    script:
    """
    poremark-fetch-model ${name} --cache . ${flags(site: site)}
    """
}

// A task of its own, so that adding a stock model or a set of calls does not repeat the choice of reads.
process TRACE_LINEAGE {
    tag "${job.id}"
    errorStrategy { carryOn(task, job, 'reading the lineage') }

    input:
    tuple val(job), path(source, stageAs: 'staged/model/*')

    output:
    tuple val(job), path('lineage')

    script:
    """
    poremark-lineage ${source} ${flags(calls: job.sample != null)} -o lineage
    """

    stub:
    """
    mkdir lineage && echo '{}' > lineage/summary.json
    """
}

// Guppy's model may be given as one file of a folder.
def withLineage(model) {
    return model.isFile() && model.resolveSibling('lineage.json').exists() ? model.parent : model
}

// A sample without signal is left out, since its calls are read anyway when its reads are chosen.
def callsBesideSignal(plan) {
    return plan.calls.findAll { calls -> plan.samples.find { sample -> sample.id == calls.sample }.source }
}

// The plan with its `trained_models`, and with every sample's reads placed on the genome if one has a record.
def withTrainedModels(plan, trained) {
    def placing = trained.any { model -> model.records } ? plan.placing_for_trained_models : [samples: [:], sources: [:]]
    def placed = ['samples', 'sources'].collectEntries { kind -> [kind, plan[kind].collect { job -> job + (placing[kind][job.id] ?: [:]) }] }
    return plan + placed + [trained_models: trained]
}

// A cloud task cannot write to the home folder, so there the cache lies beside the work.
def modelCache(settings) {
    def usual = workDir.scheme == 'file' ? "${System.getProperty('user.home')}/.cache/poremark/models" : "${workDir.toUriString()}/models"
    return literal(settings.model_cache ?: System.getenv('POREMARK_MODEL_CACHE') ?: usual).toUriString()
}

workflow MODELS {
    take:
    plan

    main:
    rows = plan
        .flatMap { p -> p.basecallers }
        .branch { caller ->
            local: caller.model_path && literal(caller.model_path).exists()
            official: caller.fetched && !workflow.stubRun
            named: true
        }
    FETCH_MODEL(
        rows.official.map { caller -> caller.model }.unique().combine(plan).map { name, p ->
            [name, p.basecallers.findAll { caller -> caller.model == name }*.name.join(', '), modelCache(p.settings), p.settings.model_site ?: System.getenv('DORADO_CDN_URL_OVERRIDE')]
        }
    )
    fetched = rows.official.map { caller -> [caller.model, caller] }.combine(FETCH_MODEL.out, by: 0)

    TRACE_LINEAGE(
        rows.local.map { caller -> [caller.subMap('id', 'name', 'contents'), withLineage(literal(caller.model_path))] }.mix(
            plan.flatMap { p -> callsBesideSignal(p) }.map { calls -> [calls.subMap('sample', 'id', 'name', 'contents'), literal(calls.reads)] }
        )
    )
    traced = TRACE_LINEAGE.out.map { job, folder -> job + summaryOf(folder).subMap('trained', 'records') + [lineage: folder] }
    local = rows.local.map { caller -> [caller.id, caller] }.join(traced.filter { found -> !found.sample }.map { found -> [found.id, found] })

    // [basecaller, model to stage or []]. A basecaller whose model poremark trained has a `lineage` folder.
    basecallers = local.map { _id, caller, found -> [caller + (found.trained ? found.subMap('lineage') : [:]), literal(caller.model_path)] }.mix(
        fetched.map { _name, caller, folder -> [caller, folder] },
        rows.named.map { caller -> [caller, []] },
    )
    informed_plan = traced
        .filter { found -> found.trained }
        .toSortedList { a, b -> "${a.sample} ${a.id}" <=> "${b.sample} ${b.id}" }
        .map { trained -> [trained] }
        .combine(plan)
        .map { trained, p -> withTrainedModels(p, trained) }

    emit:
    basecallers
    informed_plan
}
