include { retryOrSkip } from '../functions/failures'
include { quote; words } from '../functions/shell'

// Plain Bash, since a basecaller's container need not have Python. conf/basecallers.toml has the commands.
process EXTERNAL {
    tag "${meta.sample} ${meta.basecaller} ${meta.part}"
    label 'basecaller'
    ext gpu: { caller.external.gpu }, image: 'cpu', own_image: { caller.container }
    errorStrategy { retryOrSkip(task, meta, 'basecalling') }

    input:
    tuple val(meta), val(caller), path(model, stageAs: 'staged/model/*'), path(signal, stageAs: 'staged/signal/*'), path(index, stageAs: 'staged/index/*')

    output:
    tuple val(meta), val(caller), path('output'), path('record.txt'), path('index/*')

    script:
    def tool = caller.external
    def gpu = task.ext.gets_gpu as Boolean
    """
    signal=staged/signal output=output threads=${task.cpus} gpu=${gpu}
    if [[ -d \$signal/converted ]]; then signal+=/converted; fi
    model=${model ?: quote(caller.model)}
    args=(${words(caller.args)})
    mkdir output index && cp ${index} index/

    if \$gpu; then
        card=\${CUDA_VISIBLE_DEVICES:+--id=\${CUDA_VISIBLE_DEVICES%%,*}}
        hardware=\$(nvidia-smi \$card --query-gpu=name --format=csv,noheader 2> /dev/null | sed -n 1p) || hardware='unnamed GPU'
    else
        hardware=\$(sed -n '0,/^model name/s/^model name.*: //p' /proc/cpuinfo)
    fi
    version=\$( (eval ${quote(tool.version)}) 2>&1 | sed -n '/[0-9]/{p;q}') || true
    printf '%s=%s\\n' tool ${quote(caller.tool)} model "\${model##*/}" version "\$version" hardware "\$hardware" \\
        threads ${tool.own_threads && !gpu ? "''" : task.cpus} started "\$(date +%s.%N)" > record.txt

    (set +u; eval ${quote(tool.command)})
    echo "ended=\$(date +%s.%N)" >> record.txt
    """

    stub:
    """
    mkdir output index && touch record.txt output/calls.bam index/${meta.part}.tsv
    """
}
