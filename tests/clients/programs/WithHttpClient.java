import java.net.Authenticator;
import java.net.PasswordAuthentication;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;

/** Takes a version and a URL, and prints the response's version, status and body. */
public class WithHttpClient {
    public static void main(String[] arguments) throws Exception {
        var client = HttpClient.newBuilder().version(HttpClient.Version.valueOf(arguments[0]));
        if (Boolean.getBoolean("login")) {
            client.authenticator(new ProxyLogin());
        }
        var request = HttpRequest.newBuilder(URI.create(arguments[1]))
                .header("Authorization", "Bearer " + System.getenv("API_KEY"))
                .build();
        var response = client.build().send(request, HttpResponse.BodyHandlers.ofString());
        System.out.print(response.version() + " " + response.statusCode() + " " + response.body());
    }

    /** What a program must add to log in: HttpClient reads no login from its surroundings. */
    static class ProxyLogin extends Authenticator {
        @Override
        protected PasswordAuthentication getPasswordAuthentication() {
            if (getRequestorType() != RequestorType.PROXY) {
                return null;
            }
            var login = URI.create(System.getenv("HTTPS_PROXY")).getUserInfo().split(":");
            return new PasswordAuthentication(login[0], login[1].toCharArray());
        }
    }
}
