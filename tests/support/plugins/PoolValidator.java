import javax.security.auth.callback.Callback;
import javax.security.auth.callback.UnsupportedCallbackException;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerExtensionsValidatorCallback;
import org.apache.kafka.common.security.oauthbearer.internals.unsecured.OAuthBearerUnsecuredValidatorCallbackHandler;

/** Kafka's validator of unsigned tokens, which also demands the two extensions that Confluent Cloud does. */
public class PoolValidator extends OAuthBearerUnsecuredValidatorCallbackHandler {
    @Override
    public void handle(Callback[] callbacks) throws UnsupportedCallbackException {
        if (callbacks[0] instanceof OAuthBearerExtensionsValidatorCallback extensions) {
            var given = extensions.inputExtensions().map();
            if (!"lkc-1".equals(given.get("logicalCluster")) || !"pool-1".equals(given.get("identityPoolId"))) {
                extensions.error("identityPoolId", "no such pool");
            }
        } else {
            super.handle(callbacks);
        }
    }
}
