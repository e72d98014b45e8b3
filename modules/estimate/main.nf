include { everythingBelow; fileIfPresent; pathAt } from '../functions/inputs'
include { jsonFile; readJson } from '../functions/json'
include { RECKON } from './reckon'

// Decides how much to draw, and logs what the run will cost. It writes nothing to --outdir.
workflow ESTIMATE {
    take:
    plan
    signal // from PLAN

    main:
    RECKON(plan.combine(signal).map { p, paths -> reckonInputs(p, paths) })
    draws = RECKON.out
        .combine(signal)
        .map { folder, paths ->
            log.info(folder.resolve('estimate.txt').getText('UTF-8'))
            def decided = readJson(folder.resolve('draws.json'))
            decided + [tasks: decided.tasks.collect { job -> job + [files: job.files.collect { number -> paths[job.source][number] }] }]
        }
        .collect(flat: false)
        .map { all -> all[0] }

    emit:
    draws // a value: the `Draws` of poremark/planning/draws.py, with each task's files as paths
}

// The `Listings` of poremark/planning/input_sizes.py, and the few files that the task looks into.
def reckonInputs(plan, signal) {
    def staged = []
    def looks_per_source = Math.max(1, Math.min(16, 100.intdiv(Math.max(1, signal.size()))))
    def models = plan.basecallers.findAll { caller -> fileIfPresent(caller.model_path) }
    def listings = [
        signal: signal.collectEntries { id, paths -> [id, listing(paths, paths[0].scheme == 'file' ? spread(paths.size(), looks_per_source) : [], staged)] },
        references: plan.truths.findAll { truth -> truth.reference }.collectEntries { truth ->
            def path = pathAt(truth.reference)
            [truth.id, listing([path], isSmall(path) ? [0] : [], staged)]
        },
        models: models.collectEntries { caller -> [caller.id, listing(filesAt(caller.model_path), [], staged)] },
        calls: plan.calls*.reads.unique().collectEntries { address ->
            def paths = filesAt(address)
            def first = paths.size() == 1 ? 0 : paths.findIndexOf { path -> path.name =~ /(?i)\.(bam|cram|fastq|fq|fasta|fa)(\.\w+)?$/ }
            [address, listing(paths, first >= 0 && (paths[first].scheme == 'file' || isSmall(paths[first])) ? [first] : [], staged)]
        },
    ]
    return [jsonFile(plan), jsonFile(listings), staged]
}

// Adds the files to look into to `staged`.
def listing(paths, looks, staged) {
    def places = looks.withIndex().collectEntries { number, place -> [number, staged.size() + place] }
    staged.addAll(looks.collect { number -> paths[number] })
    return [names: paths*.name, sizes: paths*.size(), remote: paths.any { path -> path.scheme != 'file' }, staged: places]
}

def filesAt(address) {
    def root = pathAt(address)
    return root.isDirectory() ? everythingBelow(root).findAll { path -> path.isFile() }.sort { path -> path.toString() } : [root]
}

def isSmall(path) {
    return path.size() < 50e6
}

def spread(count, most) {
    def taken = Math.min(count, most)
    return (0..<taken).collect { number -> ((2 * number + 1) * count).intdiv(2 * taken) }
}
