include { retryOrSkip } from '../functions/failures'
include { flags } from '../functions/shell'

process SCORE {
    tag "${meta.sample} ${meta.basecaller}"
    label 'aligner'
    errorStrategy { retryOrSkip(task, meta, 'scoring') }

    input:
    tuple val(meta), path(calls, stageAs: 'staged/calls/*'), path(speeds, stageAs: 'staged/speed/*'), val(options), path(reference, stageAs: 'staged/reference/*'), path(manifest, stageAs: 'staged/manifest/*'), path(mask, stageAs: 'staged/mask/*')

    output:
    tuple val(meta), path("${meta.basecaller}{,.duplex}"), optional: true

    // A model that training ruined is a result to report, not a fault.
    script:
    """
    poremark-score-reads ${calls} --reference ${reference} --manifest ${manifest} ${options} \\
        ${flags(sample: meta.sample_name, basecaller: meta.basecaller_name, speed: speeds, mask: mask, allow_unmapped: meta.trained)} \\
        --threads ${task.cpus} ${task.ext.args ?: ''} -o ${meta.basecaller} --duplex-output ${meta.basecaller}.duplex
    """

    stub:
    """
    mkdir ${meta.basecaller} && touch ${meta.basecaller}/summary.json
    """
}
