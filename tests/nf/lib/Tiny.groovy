/** A tiny simulated sample whose truth is known, made once for all the tests, and ways to read results. */
class Tiny {
    private static File made

    /** genome.fasta, reads.pod5, the true sequences in truth.bam, and what the early stages make of them. */
    static synchronized File getFolder() {
        if (!made) {
            def scratch = File.createTempDir('poremark', '')
            addShutdownHook { scratch.deleteDir() }
            run(scratch, 'poremark-simulate -o data --genome-length 5000 --depth 15 --read-length 1000 --modify dam --modify dcm')
            made = new File(scratch, 'data')
            run(made, 'poremark-ingest reads.pod5 --prefix shard -o shards')
            run(made, 'poremark-select --reference genome.fasta --index shards/shard_0000.tsv --sample one -o selection')
            run(made, 'poremark-score-reads truth.bam --reference genome.fasta --sample one --basecaller perfect -o scores')
            def bases = genome
            def changed = bases[2500] == 'A' ? 'C' : 'A'
            new File(made, 'draft.fasta').text = ">chromosome\n${bases[0..<2500]}${changed}${bases[2501..-1]}\n"
        }
        return made
    }

    static String getGenome() {
        return sequences("${folder}/genome.fasta")[0]
    }

    static List<String> getReadIds() {
        return table("${folder}/truth.tsv")*.read_id.sort()
    }

    // The next four are Nextflow code, for a test's inputs.

    static String file(String name) {
        return "file('${folder}/${name}')"
    }

    static String shard(boolean called = false) {
        def calls = called ? file('truth.bam') : ''
        return "[name: 'shard_0000', signal: [${file('shards/shard_0000.pod5')}], index: [${file('shards/shard_0000.tsv')}], calls: [${calls}]]"
    }

    /** Perfect calls, as CALL emits them. */
    static String callSet() {
        return """[
            job: [sample: 'one', sample_name: 'one', id: 'perfect', name: 'perfect'],
            sample: [reference: ${file('genome.fasta')}, manifest: ${file('selection/manifest.tsv')}, tested: ${file('selection/tested.bed')}, mask: []],
            basecaller: [:], files: [${file('truth.bam')}], speeds: [],
        ]"""
    }

    /** What PLAN sends to its process. PLAN itself refuses the parameter that nf-test adds to a module's test. */
    static String request(Map params) {
        def launch = [folder: folder.path, addresses: [:], reads: params.reads ? ["${folder}/${params.reads}"] : []]
        return groovy.json.JsonOutput.toJson(params: params + [reference: 'genome.fasta'], launch: launch)
    }

    static List<Map<String, String>> table(path) {
        def rows = new File(path.toString()).readLines()*.split('\t', -1)*.toList()
        return rows.tail().collect { row -> [rows.head(), row].transpose().collectEntries() }
    }

    static List<String> sequences(path) {
        return new File(path.toString()).text.split('>').findAll().collect { record -> record.readLines().tail().join() }
    }

    static List<String> idsIn(shards) {
        return shards*.index.flatten().collectMany { index -> table(index)*.read_id }.sort()
    }

    private static void run(File directory, String command) {
        def process = new ProcessBuilder(command.split(' ')).directory(directory).redirectErrorStream(true).start()
        def printed = process.inputStream.text
        assert process.waitFor() == 0: printed
    }
}
