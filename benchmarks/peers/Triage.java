// The job in Kafka Streams. Arguments: broker, prefix, folder, how to count (grouped or shares),
// threads, and whether to keep a ledger.

import com.fasterxml.jackson.core.*;
import com.fasterxml.jackson.databind.*;
import com.fasterxml.jackson.databind.cfg.*;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.type.LogicalType;
import java.io.*;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.text.Normalizer;
import java.util.*;
import java.util.function.Function;
import java.util.regex.*;
import net.jpountz.xxhash.*;
import org.apache.kafka.common.serialization.*;
import org.apache.kafka.streams.*;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.processor.api.*;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.*;

public class Triage {
    public static void main(String[] arguments) {
        String prefix = arguments[1];
        var builder = new StreamsBuilder();
        var works = builder.stream(prefix + ".works", Consumed.with(Serdes.String(), Serdes.ByteArray()));
        KStream<String, Outcome> outcomes = works.process(Decide::new);
        if (Boolean.parseBoolean(arguments[5])) {
            builder.addStateStore(Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore("ledger"), Serdes.String(), Serdes.ByteArray()));
            outcomes = outcomes.process(Ledger::new, "ledger");
        }
        outcomes.to(
            (key, outcome, context) -> prefix + ".works." + outcome.destination.replace('_', '-'),
            Produced.with(Serdes.String(), Serdes.serdeFrom((topic, it) -> it.value, (topic, bytes) -> (Outcome) null)));
        boolean grouped = arguments[3].equals("grouped");
        count(builder, outcomes, "venues", Outcome::venues, grouped);
        count(builder, outcomes, "institutions", Outcome::institutions, grouped);

        var config = new Properties();
        config.put("bootstrap.servers", arguments[0]);
        config.put("application.id", prefix);
        config.put("state.dir", arguments[2]);
        config.put("processing.guarantee", "exactly_once_v2");
        config.put("num.stream.threads", arguments[4]);
        config.put("commit.interval.ms", 1000); // The default of 100 would leave little to batch or cache.
        config.put("statestore.cache.max.bytes", 64 << 20);
        config.put("consumer.max.partition.fetch.bytes", 2 << 20);
        config.put("producer.batch.size", 256 << 10);
        config.put("producer.linger.ms", 100);
        config.put("producer.compression.type", "lz4");
        config.put("producer.transaction.timeout.ms", 60_000);
        var streams = new KafkaStreams(builder.build(), config);
        Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
        streams.start();
    }

    // The ledger.

    record Entry(long digest, long timestamp, long offset, int revision, Decision decision, Set<String> venues, Set<String> institutions) {}

    /** Passes over a repeated work, and has a revised one leave its old route and take back its old counts. */
    static class Ledger extends ContextualProcessor<String, Outcome, String, Outcome> {
        static final XXHash64 HASH = XXHashFactory.fastestInstance().hash64();
        KeyValueStore<String, byte[]> ledger;

        @Override public void init(ProcessorContext<String, Outcome> context) {
            super.init(context);
            ledger = context.getStateStore("ledger");
        }

        @Override public void process(Record<String, Outcome> message) {
            Outcome now = message.value();
            if (now.decision == null) {
                context().forward(message);
                return;
            }
            try {
                byte[] row = ledger.get(message.key());
                Entry held = row == null ? null : JSON.readValue(row, Entry.class);
                long digest = HASH.hash(now.value, 0, now.value.length, 0);
                boolean isRepeat = held != null && held.digest == digest;
                int revision = held == null ? 1 : held.revision + (isRepeat ? 0 : 1);
                var kept = new Decision(now.destination, now.decision.reasons, now.decision.priority, now.decision.consensus, null);
                long offset = context().recordMetadata().orElseThrow().offset();
                ledger.put(message.key(), JSON.writeValueAsBytes(new Entry(digest, message.timestamp(), offset, revision, kept, now.venues, now.institutions)));
                if (isRepeat) return;
                if (held != null) context().forward(message.withValue(new Outcome(held.decision.route, null, null, held.venues, held.institutions)));
                message.headers().add("metacan.revision", Integer.toString(revision).getBytes(StandardCharsets.UTF_8));
                context().forward(message);
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
        }
    }

    // Counting.

    record Counts(long review, long accepted, long insufficient) {
        static final Serde<Counts> SERDE = Serdes.serdeFrom(
            (topic, it) -> ByteBuffer.allocate(24).putLong(it.review).putLong(it.accepted).putLong(it.insufficient).array(),
            (topic, bytes) -> bytes == null ? null : read(ByteBuffer.wrap(bytes)));
        static final Map<String, Counts> OF_ROUTE = Map.of(
            "review", new Counts(1, 0, 0), "auto_accept", new Counts(0, 1, 0), "insufficient_payload", new Counts(0, 0, 1));

        static Counts read(ByteBuffer bytes) {
            return new Counts(bytes.getLong(), bytes.getLong(), bytes.getLong());
        }

        Counts times(int sign) {
            return new Counts(sign * review, sign * accepted, sign * insufficient);
        }

        Counts plus(Counts other) {
            return new Counts(review + other.review, accepted + other.accepted, insufficient + other.insufficient);
        }
    }

    static void count(StreamsBuilder builder, KStream<String, Outcome> outcomes, String table,
                      Function<Outcome, Set<String>> namesOf, boolean grouped) {
        KStream<String, Counts> byName = outcomes.flatMap((id, outcome) -> {
            var pairs = new ArrayList<KeyValue<String, Counts>>();
            for (String name : namesOf.apply(outcome)) pairs.add(KeyValue.pair(name, Counts.OF_ROUTE.get(outcome.destination).times(outcome.value == null ? -1 : 1)));
            return pairs;
        });
        if (grouped) {
            byName.groupByKey(Grouped.with(table, Serdes.String(), Counts.SERDE)).reduce(Counts::plus, Materialized.as(table));
            return;
        }
        builder.addStateStore(
            Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore(table), Serdes.String(), Counts.SERDE).withCachingEnabled());
        byName.process(() -> new ContextualProcessor<String, Counts, Void, Void>() {
            KeyValueStore<String, Counts> store;

            @Override public void init(ProcessorContext<Void, Void> context) {
                store = context.getStateStore(table);
            }

            @Override public void process(Record<String, Counts> one) {
                Counts held = store.get(one.key());
                store.put(one.key(), held == null ? one.value() : held.plus(one.value()));
            }
        }, table);
    }

    // The record.

    static final ObjectMapper JSON = JsonMapper.builder()
        .enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER).enable(StreamWriteFeature.USE_FAST_DOUBLE_WRITER)
        .enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS, DeserializationFeature.FAIL_ON_NULL_FOR_PRIMITIVES)
        .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES, DeserializationFeature.ACCEPT_FLOAT_AS_INT)
        .disable(MapperFeature.ALLOW_COERCION_OF_SCALARS)
        .withCoercionConfig(LogicalType.Textual, text -> {
            for (var shape : List.of(CoercionInputShape.Integer, CoercionInputShape.Float, CoercionInputShape.Boolean))
                text.setCoercion(shape, CoercionAction.Fail);
        }).build();
    static final ObjectReader WORKS = JSON.readerFor(Work.class);

    public static class Work {
        public String id, doi, title, lang, type, venue, topic, field, ca_institutions, funders, keywords;
        public Integer year, cited_by;
        public Boolean is_retracted, has_abstract;
        public EntryRoutes routes;
        public Retraction retraction;
        public Screen screen;
        public List<DirectLabel> direct_labels;
        public Prediction prediction;
        public MachineScores machine_scores;
    }

    public static class EntryRoutes { public Boolean ca_aff, ca_fund, ca_venue, about_ca, invisible_to_affiliation_only; }
    record Retraction(String nature, String reason, String date, Boolean openalex_flagged) {}
    record Opinion(String tier, String genre, Boolean about_ca, Object confidence, String reason) {}
    record Screen(Integer n_in, String stratum, Double weight, Opinion opus, Opinion gpt, Opinion grok) {}
    record DirectLabel(String model, Set<String> categories, String domain, String study_design, String genre,
                       Boolean about_ca_system, Boolean about_ca_topic, Object confidence, String status) {}

    public static class MachineScores {
        public Double score_opus, score_gpt, score_spread;
        public Boolean provisional, baseline, maturity_gate_passed;
        public String validation_status, note;
    }

    public static class Prediction {
        public String model_version, prediction_status, domain_codex, domain_gemma, domain_candidate, domain_consensus,
            study_design_codex, study_design_gemma, study_design_candidate, study_design_consensus,
            genre_codex, genre_gemma, genre_candidate, genre_consensus;
        public List<String> candidate_categories, consensus_categories;
        public Boolean about_ca_system_candidate, about_ca_system_consensus, about_ca_topic_candidate, about_ca_topic_consensus;
        public Double about_ca_system_score_codex, about_ca_system_score_gemma, about_ca_topic_score_codex,
            about_ca_topic_score_gemma, teacher_disagreement_score, threshold_uncertainty_score;
        public double[] category_scores_codex, category_scores_gemma, domain_scores_codex, domain_scores_gemma,
            study_design_scores_codex, study_design_scores_gemma, genre_scores_codex, genre_scores_gemma;
    }

    static final Pattern ID = Pattern.compile("\\s*(?:https?://openalex\\.org/)?[Ww]([0-9]{1,30})\\s*");
    static final List<String> DOMAINS = List.of("not_metaresearch", "methods", "reporting", "reproducibility", "evaluation", "incentives");
    static final List<String> DESIGNS = List.of("randomized_trial", "nonrandomized_trial", "observational", "systematic_review",
        "meta_analysis", "case_report", "qualitative", "simulation_or_modeling", "bench_or_experimental",
        "theoretical_or_conceptual", "not_applicable", "design_other");
    static final List<String> GENRES = List.of("empirical", "review", "methods", "commentary", "editorial", "protocol", "dataset", "software", "other");

    static void require(boolean holds, String problem) throws IOException {
        if (!holds) throw new IOException(problem);
    }

    static void checkScores(Double... scores) throws IOException {
        for (Double score : scores) require(score == null || score >= 0 && score <= 1, "a score is not from 0 to 1");
    }

    static void checkVectors(int length, double[]... vectors) throws IOException {
        for (double[] vector : vectors) {
            require(vector != null && vector.length == length, "a vector has the wrong length");
            for (double score : vector) require(score >= 0 && score <= 1, "a score is not from 0 to 1");
        }
    }

    static boolean isAmong(String consensus, String... candidates) {
        return consensus == null || Arrays.asList(candidates).contains(consensus);
    }

    static void check(Prediction p) throws IOException {
        require(!Arrays.asList(p.model_version, p.candidate_categories, p.consensus_categories, p.about_ca_system_candidate,
            p.about_ca_system_consensus, p.about_ca_system_score_codex, p.about_ca_topic_candidate, p.about_ca_topic_consensus,
            p.about_ca_topic_score_codex, p.study_design_codex, p.study_design_gemma, p.genre_codex, p.genre_gemma,
            p.teacher_disagreement_score, p.threshold_uncertainty_score).contains(null), "the prediction lacks a field");
        checkScores(p.about_ca_system_score_codex, p.about_ca_system_score_gemma, p.about_ca_topic_score_codex,
            p.about_ca_topic_score_gemma, p.teacher_disagreement_score, p.threshold_uncertainty_score);
        checkVectors(9, p.category_scores_codex, p.category_scores_gemma);
        checkVectors(DOMAINS.size(), p.domain_scores_codex, p.domain_scores_gemma);
        checkVectors(DESIGNS.size(), p.study_design_scores_codex, p.study_design_scores_gemma);
        checkVectors(GENRES.size(), p.genre_scores_codex, p.genre_scores_gemma);
        require(p.candidate_categories.containsAll(p.consensus_categories)
            && (p.about_ca_system_candidate || !p.about_ca_system_consensus)
            && (p.about_ca_topic_candidate || !p.about_ca_topic_consensus)
            && isAmong(p.domain_consensus, p.domain_candidate, p.domain_codex, p.domain_gemma)
            && isAmong(p.study_design_consensus, p.study_design_candidate, p.study_design_codex, p.study_design_gemma)
            && isAmong(p.genre_consensus, p.genre_candidate, p.genre_codex, p.genre_gemma), "a consensus is not a candidate");
    }

    // Triage.

    /** With no value, it takes a work off its destination. */
    record Outcome(String destination, byte[] value, Decision decision, Set<String> venues, Set<String> institutions) {}
    record Axis(String codex, String gemma, boolean agree, Double margin, double distance) {}
    record Axes(Axis domain, Axis study_design, Axis genre) {}
    record Consensus(List<String> categories, Boolean about_ca_system, Boolean about_ca_topic, String domain,
                     String study_design, String genre, boolean unanimous) {}
    record Decision(String route, List<String> reasons, Double priority, Consensus consensus, Disagreement disagreement) {}

    public static class Disagreement {
        public Axes axes;
        public List<String> contested, unconfirmed;
        public Double score, uncertainty, spread;
        public String screeners, direct_labels;
    }

    static class Decide extends ContextualProcessor<String, byte[], String, Outcome> {
        static final byte[] MEMBER = ",\"triage\":".getBytes(StandardCharsets.UTF_8);

        @Override public void process(Record<String, byte[]> message) {
            byte[] value = message.value();
            Record<String, Outcome> result;
            try {
                require(value != null, "no value");
                Work work = WORKS.readValue(value);
                Matcher id = ID.matcher(work == null || work.id == null ? "" : work.id);
                require(id.matches(), "no usable id");
                if (work.prediction != null) check(work.prediction);
                var scores = work.machine_scores;
                if (scores != null) checkScores(scores.score_opus, scores.score_gpt, scores.score_spread);
                Decision decision = decide(work);
                var outcome = new Outcome(decision.route, enrich(value, decision), decision, names(work.venue, false), names(work.ca_institutions, true));
                result = message.withKey("W" + id.group(1)).withValue(outcome);
            } catch (IOException refusal) {
                result = message.withValue(new Outcome("dead_letter", value, null, Set.of(), Set.of()));
                result.headers().add("metacan.error.message", refusal.getMessage().getBytes(StandardCharsets.UTF_8));
            }
            context().forward(result);
        }

        /** Spliced onto the record's own bytes, as the product does. */
        static byte[] enrich(byte[] value, Decision decision) throws IOException {
            byte[] triage = JSON.writeValueAsBytes(decision);
            int end = value.length - 1;
            while (value[end] != '}') end--;
            return ByteBuffer.allocate(end + MEMBER.length + triage.length + 1)
                .put(value, 0, end).put(MEMBER).put(triage).put((byte) '}').array();
        }

        static Set<String> names(String text, boolean joined) {
            var names = new HashSet<String>();
            String clean = text == null ? "" : Normalizer.normalize(text, Normalizer.Form.NFC);
            for (String name : joined ? clean.split(";") : new String[] {clean}) if (!name.isBlank()) names.add(name.strip());
            return names.isEmpty() ? Set.of("") : names;
        }
    }

    static final Map<String, Double> THRESHOLDS = Map.of("metaresearch", 0.18908706307411194,
        "insufficient_payload", 0.29892387986183167, "about_ca_system", 0.13782568275928497, "about_ca_topic", 0.5029273629188538);

    /** The reasons so far. Each dispute closes a share of the gap between the priority and 1. */
    static class Objections {
        final List<String> reasons = new ArrayList<>();
        double gap = 1;

        void add(String reason, double weight, double width) {
            if (!reasons.contains(reason)) reasons.add(reason);
            gap *= 1 - weight * (1 + width) / 2;
        }

        void add(String reason, double weight, Axis axis) {
            if (!axis.agree) add(reason, weight, axis.margin == null ? 0.5 : Math.max(axis.margin, 0));
        }
    }

    static Decision decide(Work work) {
        Prediction p = work.prediction;
        var found = new Disagreement();
        var objections = new Objections();
        if (p == null) objections.reasons.add("no_prediction");
        if (work.title == null || work.title.strip().length() <= 10) objections.reasons.add("title_too_short");
        if (p != null && (p.consensus_categories.contains("insufficient_payload") || p.candidate_categories.equals(List.of("insufficient_payload"))))
            objections.reasons.add("flagged_insufficient");
        boolean insufficient = !objections.reasons.isEmpty();
        Consensus consensus = p == null ? null : compareTeachers(p, found, objections);

        if (work.machine_scores != null) found.spread = work.machine_scores.score_spread;
        if (work.screen != null) found.screeners = verdict(Arrays.asList(work.screen.opus, work.screen.gpt, work.screen.grok), Opinion::tier);
        if (work.direct_labels != null) found.direct_labels = verdict(work.direct_labels, it -> Arrays.asList(it.categories, it.study_design));
        if ("split".equals(found.screeners)) objections.add("screeners_split", 0.5, 1);
        if ("split".equals(found.direct_labels)) objections.add("direct_labels_split", 0.3, 1);
        String notice = work.retraction == null ? null : work.retraction.nature;
        if (Boolean.TRUE.equals(work.is_retracted) || "Retraction".equals(notice) || "Expression of concern".equals(notice))
            objections.add("retracted", 0.35, 1);

        if (insufficient) return new Decision("insufficient_payload", objections.reasons, null, consensus, found);
        if (objections.reasons.isEmpty()) return new Decision("auto_accept", List.of("no_objection"), null, consensus, found);
        return new Decision("review", objections.reasons, rounded(1 - objections.gap), consensus, found);
    }

    static Consensus compareTeachers(Prediction p, Disagreement found, Objections objections) {
        var disputed = new ArrayList<>(p.candidate_categories);
        disputed.removeAll(p.consensus_categories);
        if (p.about_ca_system_candidate && !p.about_ca_system_consensus) disputed.add("about_ca_system");
        if (p.about_ca_topic_candidate && !p.about_ca_topic_consensus) disputed.add("about_ca_topic");
        boolean judged = p.threshold_uncertainty_score > 0;
        found.score = p.teacher_disagreement_score;
        found.uncertainty = judged ? p.threshold_uncertainty_score : null;
        found.contested = new ArrayList<>();
        found.unconfirmed = new ArrayList<>();
        for (String head : disputed) (judged && THRESHOLDS.containsKey(head) ? found.contested : found.unconfirmed).add(head);
        Axis domain = axis(DOMAINS, p.domain_codex, p.domain_gemma, p.domain_scores_codex, p.domain_scores_gemma);
        Axis design = axis(DESIGNS, p.study_design_codex, p.study_design_gemma, p.study_design_scores_codex, p.study_design_scores_gemma);
        Axis genre = axis(GENRES, p.genre_codex, p.genre_gemma, p.genre_scores_codex, p.genre_scores_gemma);
        found.axes = new Axes(domain, design, genre);

        for (String head : found.contested) objections.add("head_contested", head.equals("metaresearch") ? 0.9 : 0.3, width(head, p));
        for (String head : found.unconfirmed) objections.add("head_unconfirmed", head.equals("metaresearch") ? 0.9 : 0.25, 0.5);
        objections.add("domain_differs", 0.8, domain);
        objections.add("study_design_differs", 0.25, design);
        objections.add("genre_differs", 0.15, genre);
        if (found.score >= 0.5) objections.add("high_disagreement", disputed.isEmpty() ? 0.1 : 0, 1);
        if (p.threshold_uncertainty_score >= 0.8) objections.add("near_threshold", disputed.isEmpty() ? 0.05 : 0, 1);
        return new Consensus(p.consensus_categories,
            disputed.contains("about_ca_system") ? null : p.about_ca_system_consensus,
            disputed.contains("about_ca_topic") ? null : p.about_ca_topic_consensus,
            domain.agree ? domain.codex : null, design.agree ? design.codex : null, genre.agree ? genre.codex : null,
            disputed.isEmpty() && domain.agree && design.agree && genre.agree);
    }

    static Axis axis(List<String> labels, String codex, String gemma, double[] codexScores, double[] gemmaScores) {
        codex = Objects.requireNonNullElse(codex, "not_metaresearch");
        gemma = Objects.requireNonNullElse(gemma, "not_metaresearch");
        int own = labels.indexOf(codex), other = labels.indexOf(gemma);
        double distance = 0;
        for (int i = 0; i < codexScores.length; i++) distance += Math.abs(codexScores[i] - gemmaScores[i]) / 2;
        Double margin = own < 0 || other < 0 ? null : rounded(codexScores[own] - codexScores[other]);
        return new Axis(codex, gemma, codex.equals(gemma), margin, rounded(distance));
    }

    static double width(String head, Prediction p) {
        double threshold = THRESHOLDS.get(head), score = switch (head) {
            case "metaresearch" -> p.category_scores_codex[0];
            case "insufficient_payload" -> p.category_scores_codex[8];
            case "about_ca_system" -> p.about_ca_system_score_codex;
            default -> p.about_ca_topic_score_codex;
        };
        return 1 - (score < threshold ? score / threshold : (1 - score) / (1 - threshold));
    }

    static <T> String verdict(List<T> sources, Function<T, Object> opinionOf) {
        if (sources.size() < 2) return null;
        List<Object> opinions = sources.stream().filter(Objects::nonNull).map(opinionOf).filter(Objects::nonNull).toList();
        return opinions.size() < 2 ? null : Set.copyOf(opinions).size() == 1 ? "agree" : "split";
    }

    static double rounded(double figure) {
        return Math.round(figure * 1e7) / 1e7;
    }
}
