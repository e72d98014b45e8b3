include { basecallerMeta } from '../functions/channels'
include { contentsOf; modelOf; pathAt } from '../functions/inputs'
include { FETCH_MODEL } from './fetch_model'

// Finds each basecaller's model, downloading official ones into a cache that outlasts the run.
workflow MODELS {
    take:
    plan

    main:
    rows = plan
        .flatMap { p -> p.basecallers }
        .branch { caller ->
            at_hand: modelOf(caller) || !caller.fetched || workflow.stubRun
            official: true
        }
    FETCH_MODEL(
        rows.official.map { caller -> caller.model }.unique().combine(plan).map { name, p ->
            def users = p.basecallers.findAll { caller -> caller.model == name }*.name.join(', ')
            [[basecaller_name: users], name, modelCache(p.settings), p.settings.model_site ?: System.getenv('DORADO_CDN_URL_OVERRIDE')]
        }
    )
    fetched = rows.official.map { caller -> [caller.model, caller] }.combine(FETCH_MODEL.out, by: 0).map { _name, caller, folder -> [basecallerMeta(caller), caller, folder] }
    basecallers = rows.at_hand
        .map { caller -> [caller, modelOf(caller)] }
        .map { caller, model -> [basecallerMeta(caller) + contentsOf([model]), caller, model] }
        .mix(fetched)

    emit:
    basecallers // [meta, the plan's basecaller, its model's folder or file, or [] for a name]
}

// A cloud task cannot write to the home folder, so there the cache lies beside the work.
def modelCache(settings) {
    def usual = workDir.scheme == 'file' ? "${System.getProperty('user.home')}/.cache/poremark/models" : "${workDir.toUriString()}/models"
    return pathAt(settings.model_cache ?: System.getenv('POREMARK_MODEL_CACHE') ?: usual).toUriString()
}
