import java.util.Map;
import org.apache.kafka.common.errors.InvalidConfigurationException;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses settings as managed services do. The first word of a topic's name says which service. */
public class FussyPolicy implements CreateTopicPolicy {
    @Override
    public void validate(RequestMetadata request) {
        request.configs().forEach((setting, value) -> check(request.topic().split("-")[0], setting, value));
    }

    private static void check(String service, String setting, String value) {
        switch (service + " " + setting) {
            case "cloud segment.bytes" -> {
                if (Long.parseLong(value) < 52_428_800) throw new PolicyViolationException("Too small.");
            }
            case "cloud min.cleanable.dirty.ratio", "cloud retention.bytes" ->
                throw new InvalidConfigurationException("Not editable.");
            case "capped delete.retention.ms", "capped max.message.bytes" ->
                throw new PolicyViolationException("Too large.");
            case "forgetful retention.ms" -> throw new PolicyViolationException("retention.ms must be finite");
            case "plain cleanup.policy" -> {
                if (value.equals("compact")) throw new PolicyViolationException("This tier has no compaction.");
            }
            default -> {}
        }
    }

    @Override
    public void configure(Map<String, ?> configs) {}

    @Override
    public void close() {}
}
